AWSTemplateFormatVersion: "2010-09-09"
Description: Attaches one existing dead-letter queue, standard or FIFO, to a nixie stack.

Parameters:
  NixieStack:
    Description: The name of the nixie stack, in this account and region.
    Type: String
  DeadLetterQueueArn:
    Description: The queue to drain. Its visibility timeout must be at least the nixie stack's FunctionTimeout.
    Type: String
    AllowedPattern: "arn:[a-z-]+:sqs:.+"
  ReturnQueueArn:
    Description: The queue that its messages may be returned to. Empty grants none.
    Type: String
    Default: ""
  KmsKeyArn:
    Description: Your own key, if it encrypts these queues.
    Type: String
    Default: ""

Conditions:
  HasReturnQueue: !Not [!Equals [!Ref ReturnQueueArn, ""]]
  HasKey: !Not [!Equals [!Ref KmsKeyArn, ""]]

Resources:
  Mapping:
    Type: AWS::Lambda::EventSourceMapping
    # Lambda refuses a mapping whose role cannot read the queue yet.
    DependsOn: CaptureGrant
    Properties:
      FunctionName:
        Fn::ImportValue: !Sub ${NixieStack}-CaptureFunctionName
      EventSourceArn: !Ref DeadLetterQueueArn
      BatchSize: 10
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig:
        MaximumConcurrency: 5

  CaptureGrant:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: !Sub source-${AWS::StackName}
      Roles:
        - Fn::ImportValue: !Sub ${NixieStack}-CaptureRoleName
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:ChangeMessageVisibility, sqs:GetQueueAttributes]
            Resource: !Ref DeadLetterQueueArn
          - !If
            - HasKey
            - Effect: Allow
              Action: kms:Decrypt
              Resource: !Ref KmsKeyArn
            - !Ref AWS::NoValue

  ReturnGrant:
    Type: AWS::IAM::Policy
    Condition: HasReturnQueue
    Properties:
      PolicyName: !Sub source-${AWS::StackName}
      Roles:
        - Fn::ImportValue: !Sub ${NixieStack}-ResendRoleName
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [sqs:SendMessage*, sqs:GetQueueAttributes, sqs:GetQueueUrl]
            Resource: !Ref ReturnQueueArn
          - !If
            - HasKey
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyArn
            - !Ref AWS::NoValue
